// Package prefetch asks the processor for memory that will soon be needed. A plain load would also fill the cache,
// but nothing after it can finish until it has. Go offers the instruction for this only to assembly.
package prefetch
