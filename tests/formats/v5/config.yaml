logins:
  alice:
    - {user: alice, request: {method: POST, path: /signup, body: {username: alice, password: "${PASSWORD}"}}}
    - user: alice
      request: {method: POST, path: /auth/token, form: {username: alice, password: "${PASSWORD}"}}
      require: 200
      extract: {token: access_token}
      session_headers: {Authorization: "Bearer {token}"}
basic_auth:
  admin: [admin, "${PASSWORD}"]
vars: {webhook_secret: "${PASSWORD}"}
scan:
  values:
    currency: EUR
    POST /orders: {country: DE}
  disposable: false
  public: ["GET /products/{id}"]
  private: [orders]
database:
  url: "postgresql://app:${PASSWORD}@127.0.0.1/app"
  exclusive: true
  background: [job_queue]
users:
  bob: {X-Api-Key: "${PASSWORD}"}
allow_hosts: ["staging.test:8443"]
tls: {verify: false}
limits: {max_seconds: 120}
