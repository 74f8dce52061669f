package conda

// MySQL has the server, its plugins and its client.
func MySQL() Set { return Set{"mysql", "8.4.2", []string{"mysql-server", "mysql-client"}} }

// MongoDB has the server, and no shell or dump tool.
func MongoDB() Set { return Set{"mongodb", "8.0.23", []string{"mongodb"}} }
