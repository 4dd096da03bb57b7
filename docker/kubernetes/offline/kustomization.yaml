resources: [../backend]
nameSuffix: -offline
labels:
  - {pairs: {resource-group: offline}, includeSelectors: true}
replicas:
  - {name: bulkhead, count: 1}
