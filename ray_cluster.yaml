# An autoscaling cluster on AWS. See docs/cluster.md; the lines marked EDIT are yours to fill in.
cluster_name: pano-batch
max_workers: 24
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1 # EDIT
  cache_stopped_nodes: false
  # Nodes have no public address, so run `ray up` from inside the VPC. The subnet needs a NAT gateway.
  use_internal_ips: true

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/pano-batch:0.1.0 # EDIT: built from jobs/Dockerfile
  container_name: pano-batch
  pull_before_run: true
  # On a GPU node Ray adds only --runtime=nvidia, which shows the container no GPU without these.
  run_options: [--env NVIDIA_VISIBLE_DEVICES=all, "--env NVIDIA_DRIVER_CAPABILITIES=compute,utility"]

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # it runs the driver, and no task that could starve it
    node_config: &node
      InstanceType: m7i.xlarge
      ImageId: ami-00000000000000000 # EDIT: Ubuntu with Docker and NVIDIA's drivers
      SubnetIds: [subnet-00000000000000000] # EDIT
      # EDIT: a group that admits only its own members, and SSH from your machine. Ray's default admits SSH from anywhere.
      SecurityGroupIds: [sg-00000000000000000]
      IamInstanceProfile: { Name: pano-batch } # EDIT: access to the bucket; the head also starts instances
      BlockDeviceMappings:
        - { DeviceName: /dev/sda1, Ebs: { VolumeSize: 300, VolumeType: gp3, Encrypted: true } }
  cpu:
    min_workers: 0
    max_workers: 22
    resources: { CPU: 16 }
    node_config:
      <<: *node
      InstanceType: m7a.4xlarge
      InstanceMarketOptions: { MarketType: spot } # a lost node costs no source
  gpu:
    min_workers: 0
    max_workers: 2
    resources: { CPU: 8, GPU: 1 }
    node_config:
      <<: *node
      InstanceType: g6.2xlarge

# Every node gets the same token. Make it with `ray get-auth-token --generate`.
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

# The image has everything. Ray's default set-up would install a nightly build over it.
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_AUTH_MODE=token ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
