# One Slurm task for each run. Set these as hydra.launcher.KEY=VALUE; null leaves a choice to the cluster.
partition: null
account: null
qos: null
constraint: null
timeout_min: 1440  # a run that needs longer saves and requeues itself
signal_delay_s: 120  # how long before the time limit it is told to
cpus_per_task: 1
gpus_per_node: 0
mem_gb: null  # null asks for the run's estimated need
array_parallelism: 256
max_array_size: 1000  # Slurm's default MaxArraySize allows this many
setup: []  # shell lines to run first, such as "module load cuda"
additional_parameters: {}  # further sbatch options
wait: true  # follow the runs until they end; false returns once they are queued
