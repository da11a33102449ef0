package hub

import "context"

// Sweep deletes what has expired.
func (s *Server) Sweep(ctx context.Context) error { return s.sweep(ctx) }
