// Package itest tests mrnode as its users meet it: real processes on loopback, driven through the command line.
//
// A test stops a job at a chosen point with a gate of the program in jobs/trial, does harm, and opens the gate.
// With -race the nodes are built with the race detector too. A race or a panic in a node fails its test.
package itest
