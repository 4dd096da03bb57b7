# A frontend, two online backends and an offline one. See docs/installing.md.
name: bulkhead

x-node: &node
  image: bulkhead:0.3.2
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  depends_on:
    token: {condition: service_completed_successfully}

# A backend is known by its service's name, which outlasts the container and its address.
services:
  token:
    <<: *node
    build: {context: .., dockerfile: docker/Dockerfile}
    restart: "no"
    depends_on: {}
    entrypoint: [sh, -c, 'umask 077; [ -s "$$0" ] || head -c 32 /dev/urandom | base64 >"$$0"']
    command: [/etc/bulkhead/secret/token]
    volumes: [secret:/etc/bulkhead/secret]

  fe:
    <<: *node
    command: fe --dir=fe --host=0.0.0.0 --token-file=/etc/bulkhead/secret/token
    environment:
      BULKHEAD_ROOT_PASSWORD: ${BULKHEAD_ROOT_PASSWORD:?choose a password for root}
    ports: [127.0.0.1:9030:9030, 127.0.0.1:8030:8030]
    volumes: [fe:/var/lib/bulkhead, secret:/etc/bulkhead/secret:ro]
    healthcheck: # the image has no HTTP client
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8030 && printf 'GET /ready HTTP/1.0\r\n\r\n' >&3 && head -1 <&3 | grep -q ' 200 '
      interval: 5s

  online-1:
    <<: *node
    command: be --dir=be --host=online-1 --tag=online --fe=fe:9020 --token-file=/etc/bulkhead/secret/token
    mem_limit: ${BACKEND_MEMORY:-4g}
    volumes: [online-1:/var/lib/bulkhead, secret:/etc/bulkhead/secret:ro]

  online-2:
    <<: *node
    command: be --dir=be --host=online-2 --tag=online --fe=fe:9020 --token-file=/etc/bulkhead/secret/token
    mem_limit: ${BACKEND_MEMORY:-4g}
    volumes: [online-2:/var/lib/bulkhead, secret:/etc/bulkhead/secret:ro]

  offline-1:
    <<: *node
    command: be --dir=be --host=offline-1 --tag=offline --fe=fe:9020 --token-file=/etc/bulkhead/secret/token
    mem_limit: ${BACKEND_MEMORY:-4g}
    volumes: [offline-1:/var/lib/bulkhead, secret:/etc/bulkhead/secret:ro]

volumes:
  secret:
  fe:
  online-1:
  online-2:
  offline-1:
