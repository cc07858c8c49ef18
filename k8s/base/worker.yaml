apiVersion: apps/v1
kind: Deployment
metadata:
  name: blockboost-worker
spec:
  # A second worker would fence the first. To use more pods, shard.
  replicas: 1
  # In a rolling update the old pod, once fenced, would restart and fence the new one in turn.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: blockboost
          args: [worker]
          # For 5 million records, by the sizing rule in docs/guides/scaling.md.
          resources:
            requests: {cpu: "2", memory: 7Gi}
            limits: {memory: 7Gi}
