# Ray on EC2 without Kubernetes: ray up cluster/vm-cluster.yaml. docs/cluster.md has the steps.
cluster_name: cgl
max_workers: 24
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

# The launcher expands ~ in mounts to the image's HOME variable, which the Dockerfile sets.
docker:
  image: REGISTRY/cgl:0.2.0
  container_name: cgl
  run_options: ["--ulimit nofile=65536:65536"]

# `ray up` copies this machine's token to ~/.ray/auth_token in every container, and creates one
# if there is none. A file mount of that path would make it ignore RAY_AUTH_TOKEN.
auth_mode: token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # It needs Docker, the NVIDIA container toolkit and a current driver. Ray's default image
      # is Ubuntu 18.04, whose driver is too old for PyTorch.
      ImageId: &machine_image AMI_ID
      IamInstanceProfile: &role {Name: PROFILE}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}
  gpu-spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    docker:
      # The launcher passes only --runtime=nvidia, which exposes no GPU to this image.
      worker_run_options: ["--gpus all"]
    node_config:
      InstanceType: g5.4xlarge
      ImageId: *machine_image
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: *role
      BlockDeviceMappings: *disk
  cpu-spot:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: c7a.4xlarge
      ImageId: *machine_image
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: *role
      BlockDeviceMappings: *disk

# The image has all that is needed; the launcher's own set-up would install another Ray.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The launcher's default, but with the dashboard on loopback: `ray dashboard` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
