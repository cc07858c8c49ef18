apiVersion: apps/v1
kind: Deployment
metadata:
  name: blockboost-resolver
spec:
  # Resolvers fence each other, as workers do.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: resolver}
  template:
    metadata:
      labels: {app.kubernetes.io/component: resolver}
    spec:
      containers:
        - name: blockboost
          args: [resolver]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
