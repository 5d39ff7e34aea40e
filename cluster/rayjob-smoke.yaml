# Run this first: every stage on 2 GPUs, in a few minutes. Replace REGISTRY and BUCKET.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cgl-smoke
spec:
  entrypoint: >-
    cgl smoke s3://BUCKET/scratch --workers 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  activeDeadlineSeconds: 2400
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
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: cgl
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                envFrom: *credentials
                resources:
                  requests: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
