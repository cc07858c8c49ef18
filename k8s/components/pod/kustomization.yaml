# What every long-running pod has in common, and the image of all of them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs: {app.kubernetes.io/name: blockboost}
    includeSelectors: true
patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
images:
  - {name: blockboost, newName: blockboost, newTag: 0.1.0}
