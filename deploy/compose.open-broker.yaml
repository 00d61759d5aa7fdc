# Opens the broker to gateways and submitters, with TLS only: `make deploy ARGS=--open-broker`.
services:
  rabbitmq:
    ports: ["${AMQPS_PORT:-5671}:5671"]
    volumes:
      - ./config/rabbitmq-tls.conf:/etc/rabbitmq/conf.d/60-tls.conf:ro
      - ./site/tls:/etc/parfocal/tls:ro
    networks: [amqps]

networks:
  amqps: # Docker publishes no port from an internal network
