apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: blockboost-shard
spec:
  # Run `blockboost reshard` before you change this. Never autoscale it.
  replicas: 2
  serviceName: blockboost-shard
  # Shards restore side by side. An update ends each pod before its successor starts, as fencing needs.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: shard}
  template:
    metadata:
      labels: {app.kubernetes.io/component: shard}
    spec:
      containers:
        - name: blockboost
          args: [worker]
          env:
            - name: BLOCKBOOST_SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: BLOCKBOOST_SHARDS, value: set from replicas}
          # For 5 million records in each shard, by the sizing rule in docs/guides/scaling.md.
          resources:
            requests: {cpu: "2", memory: 7Gi}
            limits: {memory: 7Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: blockboost-shard
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: shard}
  ports:
    - {name: metrics, port: 9464}
