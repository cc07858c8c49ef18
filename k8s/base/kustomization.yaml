# One worker and its retraining job. Edit blockboost.toml and the image, then: kubectl apply -k k8s/base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
  - retrain.yaml
components:
  - ../components/pod
# The name carries a hash of the content, so a change of settings restarts the pods.
configMapGenerator:
  - name: blockboost
    files: [blockboost.toml]
