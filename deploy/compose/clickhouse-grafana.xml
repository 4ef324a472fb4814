<!-- The user of Grafana's data source. The plugin sets max_execution_time, which readonly 1 would refuse. -->
<clickhouse>
  <profiles>
    <grafana>
      <readonly>2</readonly>
    </grafana>
  </profiles>
  <users>
    <grafana>
      <password from_env="GRAFANA_PASSWORD"/>
      <networks><ip>::/0</ip></networks>
      <profile>grafana</profile>
      <grants><query>GRANT SELECT ON gputoll.*</query></grants>
    </grafana>
  </users>
</clickhouse>
