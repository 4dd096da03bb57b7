# Laid over compose.yaml: three frontends and three etcd members. See docs/operating-frontends.md.
x-etcd: &etcd
  image: quay.io/coreos/etcd:v3.5.21
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  networks: [etcd]
  environment:
    ETCD_DATA_DIR: /var/lib/etcd/member-data
    ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
    ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
    ETCD_INITIAL_CLUSTER: etcd-1=http://etcd-1:2380,etcd-2=http://etcd-2:2380,etcd-3=http://etcd-3:2380
  healthcheck:
    test: [CMD, etcdctl, endpoint, health]
    interval: 5s

# The first frontend goes first, since it may bring a lone frontend's catalog.
x-further-frontend: &further-frontend
  extends: {file: compose.yaml, service: fe}
  networks: [default, etcd]
  depends_on:
    fe: {condition: service_healthy}

services:
  etcd-1:
    <<: *etcd
    command: etcd --name=etcd-1 --advertise-client-urls=http://etcd-1:2379 --initial-advertise-peer-urls=http://etcd-1:2380
    volumes: [etcd-1:/var/lib/etcd]

  etcd-2:
    <<: *etcd
    command: etcd --name=etcd-2 --advertise-client-urls=http://etcd-2:2379 --initial-advertise-peer-urls=http://etcd-2:2380
    volumes: [etcd-2:/var/lib/etcd]

  etcd-3:
    <<: *etcd
    command: etcd --name=etcd-3 --advertise-client-urls=http://etcd-3:2379 --initial-advertise-peer-urls=http://etcd-3:2380
    volumes: [etcd-3:/var/lib/etcd]

  fe:
    command: >-
      fe --dir=fe --host=0.0.0.0 --advertise-host=fe --token-file=/etc/bulkhead/secret/token
      --etcd=http://etcd-1:2379,http://etcd-2:2379,http://etcd-3:2379
    networks: [default, etcd]
    depends_on:
      etcd-1: {condition: service_healthy}

  fe-2:
    <<: *further-frontend
    command: >-
      fe --dir=fe --host=0.0.0.0 --advertise-host=fe-2 --token-file=/etc/bulkhead/secret/token
      --etcd=http://etcd-1:2379,http://etcd-2:2379,http://etcd-3:2379
    ports: !override [127.0.0.1:9031:9030, 127.0.0.1:8031:8030]
    volumes: [fe-2:/var/lib/bulkhead]

  fe-3:
    <<: *further-frontend
    command: >-
      fe --dir=fe --host=0.0.0.0 --advertise-host=fe-3 --token-file=/etc/bulkhead/secret/token
      --etcd=http://etcd-1:2379,http://etcd-2:2379,http://etcd-3:2379
    ports: !override [127.0.0.1:9032:9030, 127.0.0.1:8032:8030]
    volumes: [fe-3:/var/lib/bulkhead]

  online-1:
    command: >-
      be --dir=be --host=online-1 --tag=online --fe=fe:9020,fe-2:9020,fe-3:9020 --token-file=/etc/bulkhead/secret/token

  online-2:
    command: >-
      be --dir=be --host=online-2 --tag=online --fe=fe:9020,fe-2:9020,fe-3:9020 --token-file=/etc/bulkhead/secret/token

  offline-1:
    command: >-
      be --dir=be --host=offline-1 --tag=offline --fe=fe:9020,fe-2:9020,fe-3:9020 --token-file=/etc/bulkhead/secret/token

networks:
  etcd: {internal: true} # it asks for no password, so only frontends may reach it

volumes:
  fe-2:
  fe-3:
  etcd-1:
  etcd-2:
  etcd-3:
