package main

// serveScripts runs the tasks of jobs of commands, and exits, if a node started this process for that.
func serveScripts() {}
