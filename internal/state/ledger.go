package state

import "github.com/sluice/sluice/internal/endpoint"

// Ledger returns the records that belong to no transfer, and so outlast every one. Their books must say what they are about.
func (s *Store) Ledger() endpoint.Ledger { return s.unowned() }
