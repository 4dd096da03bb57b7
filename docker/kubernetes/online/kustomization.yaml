resources: [../backend]
nameSuffix: -online
labels:
  - {pairs: {resource-group: online}, includeSelectors: true}
replicas:
  - {name: bulkhead, count: 2}
