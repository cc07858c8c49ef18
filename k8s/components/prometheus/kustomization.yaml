# Scraping, alerts and the dashboard, for the Prometheus operator. Any overlay may list this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
  - rules.yaml
  - ../../../deploy/grafana
