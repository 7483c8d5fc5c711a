package fault

// MayHaveApplied reports whether a write that failed with err may have changed the destination all the same.
func MayHaveApplied(err error) bool {
	class := As(err).Class
	return class == Unknown || class == TimedOut || class == Partial || class == Fatal
}
