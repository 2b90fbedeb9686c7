"""Search on a Ray cluster. The daemon itself never imports Ray.

backend   what the daemon calls; it falls back on the local search
supply    keeps the workers supplied with their shards
liaison   the process that holds the driver
driver    the actors, as Ray's driver sees them
worker    an actor: one shard of each model at work
shards    cutting a gallery, and the exact merge
jobs      joblib on the cluster, for a study
"""
