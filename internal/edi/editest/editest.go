// Package editest makes interchanges for tests and benchmarks, and finds
// the public data and the programs that they compare with.
package editest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Password is the one in every UNB that this package writes.
const Password = "S3CRETPW"

// Message wraps segments, given with their terminators, in UNH and UNT.
func Message(reference, identifier, body string) string {
	segments := strings.Count(strings.NewReplacer("??", "", "?'", "").Replace(body), "'")
	return fmt.Sprintf("UNH+%s+%s'%sUNT+%d+%s'", reference, identifier, body, segments+2, reference)
}

// Order returns an ORDERS D.96A message with the segments between its header and UNS.
func Order(reference, segments string) string {
	return Message(reference, "ORDERS:D:96A:UN", "BGM+220+PO"+reference+"+9'DTM+137:20260105:102'"+segments+"UNS+S'")
}

// Interchange wraps messages, or groups, in UNB and UNZ.
func Interchange(parts ...string) string {
	return fmt.Sprintf("UNB+UNOC:3+SENDER:14+RECEIVER:14+260105:0900+R1+%s:BB'%sUNZ+%d+R1'", Password, strings.Join(parts, ""), len(parts))
}

// Orders returns an interchange of lifelike orders, the same on every call.
// With 8 lines, an order takes about 930 bytes.
func Orders(orders, lines int) string {
	random := rand.New(rand.NewPCG(1, 2))
	goods := []string{"HEX BOLT M8", "BAKER?'S TWINE", "NUTS & WASHERS", "GR\xdcNER TEE", "CABLE 3?+1 CORE", "PINE SHELF"}
	messages := make([]string, orders)
	for i := range messages {
		var b strings.Builder
		fmt.Fprintf(&b, "DTM+2:202602%02d:102'FTX+DEL+++GATE %d, BEFORE NOON'RFF+CT:C%06d'", 1+random.IntN(28), random.IntN(9), random.IntN(1e6))
		fmt.Fprintf(&b, "NAD+BY+54%011d::9++NORTH STORES+%d QUAY ST+LEEDS++LS1 4AP+GB'CTA+PD+:A BUYER'COM+0113496%04d:TE'",
			random.Int64N(1e11), 1+random.IntN(200), random.IntN(1e4))
		fmt.Fprintf(&b, "NAD+SU+4012345500004::9'NAD+DP+54%011d::9'CUX+2:EUR:9'", random.Int64N(1e11))
		for line := range lines {
			fmt.Fprintf(&b, "LIN+%d++40%011d:EN'IMD+F++:::%s'QTY+21:%d:PCE'PRI+AAA:%d.%02d'",
				line+1, random.Int64N(1e11), goods[random.IntN(len(goods))], 1+random.IntN(500), random.IntN(200), random.IntN(100))
		}
		messages[i] = Order(fmt.Sprint(i+1), b.String())
	}
	return Interchange(messages...)
}

// Shared returns a path in the public data that lies beside the repository. It
// skips the test where that is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "../../../../shared/data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("this test needs the public data in ../shared/data/%s", name)
	}
	return path
}

// Need skips the test if a program is not installed, or fails it if CI is true.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skipf("this test needs %s", program)
	}
}

// Write saves a file under dir, with any folders on its way, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Set wraps X12 segments, given with their terminators, in ST and SE.
func Set(set, reference, body string) string {
	return fmt.Sprintf("ST*%s*%s~%sSE*%d*%[2]s~", set, reference, body, strings.Count(body, "~")+2)
}

// X12 wraps purchase orders in one group and one interchange, which have that control number.
func X12(number int, sets ...string) string {
	return fmt.Sprintf("ISA*00*          *01*%-10s*ZZ*SENDER         *ZZ*RECEIVER       *260105*0900*U*00401*%09d*0*P*>~"+
		"GS*PO*SENDER*RECEIVER*20260105*0900*%[2]d*X*004010~%sGE*%d*%[2]d~IEA*1*%09[2]d~", Password, number, strings.Join(sets, ""), len(sets))
}

// PurchaseOrders returns an X12 interchange of lifelike orders, the same on every call.
func PurchaseOrders(orders, lines int) string {
	random := rand.New(rand.NewPCG(1, 2))
	sets := make([]string, orders)
	for i := range sets {
		var b strings.Builder
		fmt.Fprintf(&b, "BEG*00*SA*PO%d**20260105~REF*DP*%03d~DTM*002*202602%02d~N1*ST*NORTH STORES*92*%04d~N3*%d QUAY ST~N4*PORTLAND*OR*97201~",
			i+1, random.IntN(1e3), 1+random.IntN(28), random.IntN(1e4), 1+random.IntN(200))
		for line := range lines {
			fmt.Fprintf(&b, "PO1*%d*%d*EA*%d.%02d**UP*%012d~PID*F****NUTS & WASHERS~", line+1, 1+random.IntN(500), random.IntN(200), random.IntN(100), random.Int64N(1e12))
		}
		sets[i] = Set("850", fmt.Sprintf("%04d", i+1), fmt.Sprintf("%sCTT*%d~", &b, lines))
	}
	return X12(1, sets...)
}

// NodeX12 returns a command that has node-x12 parse a file strictly, and print how many sets it has.
func NodeX12(t testing.TB, file string) *exec.Cmd {
	t.Helper()
	Need(t, "node")
	module := filepath.Join(os.Getenv("SLUICE_TEST_NODE_MODULES"), "node-x12")
	if _, err := os.Stat(module); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("this test needs npm's node-x12 under SLUICE_TEST_NODE_MODULES")
	}
	const script = `const parser = new (require(process.argv[1]).X12Parser)(true)
		const read = parser.parse(require('fs').readFileSync(process.argv[2], 'utf8'))
		console.log((read.interchanges || [read]).flatMap(i => i.functionalGroups).flatMap(g => g.transactions).length)`
	return exec.CommandContext(t.Context(), "node", "-e", script, module, file)
}
