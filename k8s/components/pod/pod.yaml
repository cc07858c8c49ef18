apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A Service called blockboost-metrics would otherwise set BLOCKBOOST_METRICS_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: blockboost
          image: blockboost
          env:
            - {name: BLOCKBOOST_CONFIG, value: /etc/blockboost/config/blockboost.toml}
          ports:
            - {name: metrics, containerPort: 9464}
          # It passes during a restore of any length, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/blockboost/config, readOnly: true}
            - {name: secrets, mountPath: /etc/blockboost/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: blockboost}}
        - {name: secrets, secret: {secretName: blockboost-kafka, optional: true}}
        - {name: tmp, emptyDir: {}}
