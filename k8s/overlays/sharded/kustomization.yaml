# Hashers and shards in place of the single worker.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - hashers.yaml
  - shards.yaml
components:
  - ../../components/pod
patches:
  - patch: |-
      $patch: delete
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: blockboost-worker
# The count of shards is written once, as the StatefulSet's replicas.
replacements:
  - source: {kind: StatefulSet, fieldPath: spec.replicas}
    targets:
      - select: {kind: StatefulSet}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=BLOCKBOOST_SHARDS].value"]
