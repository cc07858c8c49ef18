# Entity ids, behind one worker or shards. Any overlay may list this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resolver.yaml
components:
  - ../pod
