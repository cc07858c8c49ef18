apiVersion: batch/v1
kind: CronJob
metadata:
  name: blockboost-retrain
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 14400
      template:
        metadata:
          labels: {app.kubernetes.io/name: blockboost, app.kubernetes.io/component: retrain}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: blockboost
              image: blockboost
              args: [retrain]
              env:
                - {name: BLOCKBOOST_CONFIG, value: /etc/blockboost/config/blockboost.toml}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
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
