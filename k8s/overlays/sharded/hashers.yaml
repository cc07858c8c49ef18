apiVersion: apps/v1
kind: Deployment
metadata:
  name: blockboost-hasher
spec:
  # Hashers keep no state and fence nobody. Up to one per input partition is of use.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: hasher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: hasher}
    spec:
      containers:
        - name: blockboost
          args: [hasher]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
