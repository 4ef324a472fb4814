# For the requests and chargeback dashboards. It needs the plugin, and a user who may only read gputoll's database.
apiVersion: 1
datasources:
  - name: gputoll ClickHouse
    uid: gputoll-clickhouse
    type: grafana-clickhouse-datasource
    jsonData:
      host: $CLICKHOUSE_HOST
      port: 9000
      protocol: native
      defaultDatabase: $CLICKHOUSE_DATABASE
      username: $CLICKHOUSE_USER
    secureJsonData:
      password: $CLICKHOUSE_PASSWORD
