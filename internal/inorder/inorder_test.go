package inorder

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func upTo(n int) func(context.Context) iter.Seq2[int, error] {
	return func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for i := 0; i < n && yield(i, nil); i++ {
			}
		}
	}
}

func TestResultsComeInOrderAlthoughTheWorkOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, used := time.Now(), []int{}
		err := Work(t.Context(), 8, upTo(8), func(_ context.Context, i int) (int, error) {
			time.Sleep(time.Duration(8-i) * time.Second)
			return i, nil
		}, func(i int) error {
			used = append(used, i)
			return nil
		})
		if took := time.Since(began); err != nil || len(used) != 8 || !slices.IsSorted(used) || took != 8*time.Second {
			t.Errorf("used %v in %s: %v", used, took, err)
		}
	})
}

func TestNothingIsUsedPastAFailure(t *testing.T) {
	broken, last := errors.New("broken"), -1
	err := Work(t.Context(), 4, upTo(math.MaxInt), func(_ context.Context, i int) (int, error) {
		if i == 5 {
			return 0, broken
		}
		return i, nil
	}, func(i int) error {
		last = i
		return nil
	})
	if err != broken || last >= 5 {
		t.Errorf("used up to %d: %v", last, err)
	}
}
