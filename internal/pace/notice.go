package pace

import (
	"context"
	"time"
)

// LongWait is how long a wait may last before the user is told of it.
const LongWait = 8 * time.Second

type noticeKey struct{}

// WithNotices returns a context under which show is told of each long wait, in
// a sentence for the user. It may be called concurrently. A nil show is told nothing.
func WithNotices(ctx context.Context, show func(notice string)) context.Context {
	return context.WithValue(ctx, noticeKey{}, show)
}

// Notice tells the user what is being waited for.
func Notice(ctx context.Context, notice string) {
	if show, _ := ctx.Value(noticeKey{}).(func(string)); show != nil {
		show(notice)
	}
}

// NoticeDelay returns when to tell of a wait that is given up after timeout.
func NoticeDelay(timeout time.Duration) time.Duration { return min(LongWait, timeout/4) }

// Waiting gives notice of such a wait, unless done is called soon.
func Waiting(ctx context.Context, what string, timeout time.Duration) (done func()) {
	timer := time.AfterFunc(NoticeDelay(timeout), func() { Notice(ctx, GivingUp(what, timeout)) })
	over := Stalling(ctx, what, SilenceOf(timeout))
	return func() {
		timer.Stop()
		over()
	}
}

// GivingUp spells the notice of a wait.
func GivingUp(what string, timeout time.Duration) string {
	return "waiting: " + what + "; giving up after " + timeout.String()
}
