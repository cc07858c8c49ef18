apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: blockboost
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: blockboost}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
