#!/usr/bin/env bash
# Installs the peers and the data generators under $BENCH_HOME. Safe to run again.
# With --no-clickhouse among the arguments, it leaves that one out.
set -euo pipefail
home=${BENCH_HOME:-$HOME/.cache/bulkhead-bench}
mkdir -p "$home/node"

conda_env() { [[ -d $home/$1 ]] || micromamba create -y -q -p "$home/$1" -c conda-forge "${@:2}"; }
conda_env python python=3.12 'python-duckdb>=1.5' mysqlclient pymysql
conda_env tpc python-duckdb=1.0.0 # this release has the TPC-H and TPC-DS generators built in
conda_env mysql mysql-server mysql-client
[[ ${1:-} != shared ]] || conda_env seaweedfs seaweedfs
[[ " $* " == *" --no-clickhouse "* || -d $home/node/node_modules/chdb ]] || npm install --silent --prefix "$home/node" chdb
