# For some seconds, new ledgers have one copy, on the bookie that leaves. Then it deletes them,
# as one does with ledgers that cannot be recovered, and the brokers go on without them.
admin() { http "$1" "${HOSTNAME%-bookies-*}-broker-headless:8080" "/admin/v2/$2" "${3-}"; }
names() { admin GET "$1" | tr '[]",' ' '; }
ledgers() { http GET "$self:8000" /api/v1/ledger/list | { grep -o '[0-9][0-9]*' || true; }; }
others_read_only() { for pod in ${pods/$self/}; do read_only "$pod" "$1"; done; }
unload() { for namespace in $namespaces; do admin PUT "namespaces/$namespace/unload"; done; }

leave() {
  local -A quorums
  namespaces=$(for tenant in $(names tenants); do names "namespaces/$tenant"; done)
  namespaces=${namespaces/pulsar\/system/}
  namespaces=${namespaces/public\/default/}
  old=$(ledgers)
  for namespace in $namespaces; do
    quorums[$namespace]=$(admin GET "namespaces/$namespace/persistence")
    admin POST "namespaces/$namespace/persistence" '{"bookkeeperEnsemble": 1, "bookkeeperWriteQuorum": 1, "bookkeeperAckQuorum": 1}'
  done
  others_read_only true
  unload
  sleep 12
  # A broker that loads a topic passes over a missing ledger only if that is the last one.
  for ledger in $(ledgers | grep -vxF "${old:-none}"); do
    if [[ $(http GET "$self:8000" "/api/v1/ledger/metadata?ledger_id=$ledger") == *OPEN* ]]; then
      http DELETE "$self:8000" "/api/v1/ledger/delete?ledger_id=$ledger"
    fi
  done
  others_read_only false
  for namespace in $namespaces; do admin POST "namespaces/$namespace/persistence" "${quorums[$namespace]}"; done
  unload
  configure_bookie
  read_only "$self" true
  evacuate
}
