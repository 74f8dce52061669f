# The broker goes with the replica that it got when it joined.
leave() { :; }
