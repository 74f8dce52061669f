# Patroni's own file wins over whatever the operator sets.
more_parameters() { printf 'work_mem: 4MB\n    shared_buffers: 32MB'; }
