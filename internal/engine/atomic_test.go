package engine_test

import (
	"testing"

	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/verifier"
)

func TestATornAtomicWriteIsFound(t *testing.T) {
	t.Parallel()
	const text = "write a 0 8k;sync;atomicwrite a 0 8k"
	wantClean(t, enginetest.Open(t, enginetest.With()).Run(t, text))

	tearing := enginetest.Open(t, enginetest.With(fake.TearsAtomic))
	torn := tearing.Run(t, text)
	only(t, torn, verifier.AtomicChangeTorn)

	// Plain data is varied one write at a time, which would miss a tear within one. So it gets recoveries.
	plain := tearing.Run(t, "write a 0 8k;sync;swrite a 0 8k")
	if wantClean(t, plain); torn.Recoveries <= plain.Recoveries {
		t.Errorf("%d recoveries, and %d without RWF_ATOMIC", torn.Recoveries, plain.Recoveries)
	}
}
