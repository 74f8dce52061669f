switchover() { :; }
