package pace

import "context"

type slotKey struct{}

// InSlot returns a context for the reads that a write makes while it holds its place, as that
// user. They must not wait for a place of their own, since the pacer may have none left to give.
func InSlot(ctx context.Context, user int) context.Context {
	return context.WithValue(ctx, slotKey{}, user)
}

// Slot returns the user of the write that a context belongs to, if it belongs to one.
func Slot(ctx context.Context) (user int, held bool) {
	user, held = ctx.Value(slotKey{}).(int)
	return user, held
}
