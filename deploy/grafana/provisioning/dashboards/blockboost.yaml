apiVersion: 1
providers:
  - name: blockboost
    type: file
    options:
      path: /etc/dashboards
