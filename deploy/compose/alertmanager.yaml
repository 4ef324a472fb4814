route:
  receiver: on-call
  group_by: [alertname, name] # name tells apart the alerts that the rule GputollAlert forwards

receivers:
  - name: on-call # tells nobody until you add, say, email_configs or webhook_configs
