package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOneSlowRequestIsNoStallWhileOthersAreAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stalls Stalls
		ctx := WithStalls(t.Context(), &stalls)
		want := func(reason string) {
			t.Helper()
			if got := stalls.Reason(); got != reason {
				t.Errorf("the reason is %q, want %q", got, reason)
			}
		}
		slow, quick := Stalling(ctx, NoAnswer("crm"), Silence), Stalling(ctx, NoAnswer("crm"), Silence)
		time.Sleep(Silence - time.Second)
		quick()
		time.Sleep(Silence - time.Second)
		want("")
		time.Sleep(time.Second)
		want("no answer from crm")
		slow()
		want("")
	})
}
