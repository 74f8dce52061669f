unpack_backup() { :; }
