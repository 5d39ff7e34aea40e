# A catalog on up to 4 spot GPUs. Replace REGISTRY and BUCKET; docs/cluster.md has the steps.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cgl-generate
spec:
  entrypoint: >-
    cgl generate s3://BUCKET/photos s3://BUCKET/runs/nightly
    --config jobs/generate-social.toml --device cuda
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  backoffLimit: 3 # The same command resumes, so a lost head costs little.
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The head holds the driver alone. Keep it off spot nodes.
      template:
        spec:
          serviceAccountName: cgl
          restartPolicy: Never
          containers:
            - name: ray-head
              image: &image REGISTRY/cgl:0.2.0
              envFrom: &credentials
                - secretRef: {name: cgl-s3, optional: true}
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu-spot
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: cgl
            restartPolicy: Never
            nodeSelector:
              karpenter.sh/capacity-type: spot # GKE: cloud.google.com/gke-spot: "true"
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                envFrom: *credentials
                resources:
                  requests: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
