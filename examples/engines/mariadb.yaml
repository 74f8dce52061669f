# yaml-language-server: $schema=../../docs/engine.schema.json
# The official MariaDB addon runs one server, with no roles and only a headless Service. It speaks
# the protocol of MySQL, so it borrows that driver.
name: mariadb
title: MariaDB
single: true
driver: mysql
transfers: true
components:
  - {name: mariadb, port: 3306, account: root, roles: {}}
service: {name: mariadb-headless}
