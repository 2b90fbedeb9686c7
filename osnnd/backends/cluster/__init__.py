"""Search on a Ray cluster. The daemon itself never imports Ray.

backend         what the daemon calls
gallery         a gallery whose searches go to the workers
searcher        asks the shards, and scans the mapped rows of those that no worker holds
layout          which rows each shard holds
shard           searching those rows, and the exact merge
reconciler      keeps the workers loaded with their shards
driver_process  the child process that holds Ray's driver
driver          the actors, as Ray's driver sees them
status          what the driver reports about them
worker          an actor, which holds one shard of each served gallery
address         a quick check that a cluster is listening
jobs            joblib on the cluster, for a study
"""
