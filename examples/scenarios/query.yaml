description: A table that was made before a switchover is there afterwards, with its row.
engine: postgresql
steps:
  - query: create table orders (id int primary key)
  - query: insert into orders values (7)
  - switchover
  - query: {statement: select id from orders, expect: {output: "^7$"}}
  - query: {statement: insert into orders values (7), expect: {error: duplicate key}}
