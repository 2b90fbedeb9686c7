"""Search on a Ray cluster. The daemon itself never imports Ray.

backend         what the daemon calls; it falls back on the local search
reconciler      keeps the workers loaded with their shards
driver_process  the child process that holds Ray's driver
driver          the actors, as Ray's driver sees them
status          what the driver reports about them
worker          an actor, which holds one shard of each served model
shards          splitting a gallery, and the exact merge
address         a quick check that a cluster is listening
jobs            joblib on the cluster, for a study
"""
