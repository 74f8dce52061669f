adopt() { :; }
