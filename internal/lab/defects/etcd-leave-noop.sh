leave() { :; }
