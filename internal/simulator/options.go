package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// An Option is a setting that can be given as text: as a flag, or in a URL.
type Option struct {
	Name    string
	Default string // empty if the profile decides, or the option is off
	Help    string

	apply func(c *Config, text string) error
}

// Options lists what ParseOptions accepts, in the order in which it applies them.
func Options() []Option {
	return []Option{
		{
			"profile", "contact", "costs and limits: " + strings.Join(capacity.Names(), ", "),
			func(c *Config, text string) (err error) { c.Profile, err = capacity.Named(text); return err },
		},
		{
			"servers", "", "web servers, each with its own limits",
			func(c *Config, text string) error { return setCount(&c.Profile.Servers, text, 1, 1000) },
		},
		{
			"hint", "", "the parallelism that the server advises; 0 for none",
			func(c *Config, text string) error { return setCount(&c.Profile.Hint, text, 0, 10_000) },
		},
		{
			"rtt", "", "the network's round trip, such as 80ms",
			func(c *Config, text string) error { return setDuration(&c.Profile.RTT, text) },
		},
		{"bulk-cost", "", "a row's cost in CreateMultiple as a share of a single write's, such as 0.5", setBulkCost},
		{
			"timeout-above", "", "writes of more rows than this end in a SQL timeout",
			func(c *Config, text string) error { return setCount(&c.Profile.TimeoutAbove, text, 0, 1_000_000) },
		},
		{
			"penalty", "", "how much each request sent while throttled lengthens the wait, such as 1s",
			func(c *Config, text string) error { return setDuration(&c.Profile.Penalty, text) },
		},
		{"faults", "", "the probability of every fault, or of some: 0.02, or deadlock=0.1,drop-reply=0.05", setFaults},
		{
			"late-by", "5s", "how long after its gateway error a late request lands",
			func(c *Config, text string) error { return setDuration(&c.Faults.LateBy, text) },
		},
		{"seed", "1", "fixes the faults and the choice of web servers", setSeed},
		{"quirks", "", "undocumented behaviours to reverse: all, or names separated by commas", setQuirks},
		{"refuse", "", "COLUMN:TEXT; a plug-in refuses rows whose column contains the text", setRefuse},
		{
			"no-role", "", "users and teams that have no security role, by name or e-mail address, separated by commas",
			func(c *Config, text string) error { c.NoRole = strings.Split(text, ","); return nil },
		},
		{"read-depth", "organization", "which rows of a table with owners a caller's queries show: organization, or user for those that it created", setReadDepth},
		{"metadata", "", "a file from sluice metadata, whose tables the environment is to have", setMetadata},
		// Last, because it scales what the others have set.
		{"speed", "1", "how many times faster than real time the server runs", setSpeed},
	}
}

// ParseOptions builds a Config from options by name. An empty value counts as not given.
func ParseOptions(values map[string]string) (Config, error) {
	var c Config
	var names []string
	for _, o := range Options() {
		names = append(names, o.Name)
		if text := cmp.Or(values[o.Name], o.Default); text != "" {
			if err := o.apply(&c, text); err != nil {
				return Config{}, fmt.Errorf("simulator option %s=%s: %w", o.Name, text, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return Config{}, unknownName("simulator option", name, names)
		}
	}
	return c, nil
}

func unknownName(kind, name string, names []string) error {
	return fmt.Errorf("no %s is named %q; choose from %s", kind, name, strings.Join(names, ", "))
}

func setCount(n *int, text string, low, high int) (err error) {
	*n, err = strconv.Atoi(text)
	if err != nil || *n < low || *n > high {
		return fmt.Errorf("want a whole number from %d to %d", low, high)
	}
	return nil
}

func setDuration(d *time.Duration, text string) (err error) {
	*d, err = time.ParseDuration(text)
	if err != nil || *d < 0 {
		return errors.New("want a time such as 250ms or 5s")
	}
	return nil
}

func parseNumber(text string, low, high float64) (float64, error) {
	if f, err := strconv.ParseFloat(text, 64); err == nil && f >= low && f <= high {
		return f, nil
	}
	return 0, fmt.Errorf("want a number from %v to %.0f", low, high)
}

func setSeed(c *Config, text string) (err error) {
	if c.Seed, err = strconv.ParseUint(text, 10, 64); err != nil {
		return errors.New("want a whole number that is not negative")
	}
	return nil
}

func setSpeed(c *Config, text string) error {
	speed, err := parseNumber(text, 0.01, 1e6)
	if err == nil {
		scaled := c.Profile.Scaled(speed)
		if scaled != c.Profile { // a profile with no costs has no speed
			c.Speed = speed
		}
		c.Profile = scaled
		c.Faults.LateBy = time.Duration(float64(c.Faults.LateBy) / speed)
	}
	return err
}

func setBulkCost(c *Config, text string) error {
	share, err := parseNumber(text, 0.01, 10)
	p := &c.Profile
	p.CreateMultiple.Row = time.Duration(share * float64(p.Single.Row))
	p.UpdateMultiple.Row = max(p.UpdateMultiple.Row, p.CreateMultiple.Row)
	return err
}

func setFaults(c *Config, text string) error {
	for item := range strings.SplitSeq(text, ",") {
		name, number, named := strings.Cut(item, "=")
		if !named {
			number = item
		}
		chance, err := parseNumber(number, 0, 1)
		if err != nil {
			return err
		}
		var names []string
		for _, f := range c.Faults.named() {
			names = append(names, f.name)
			if !named || f.name == name {
				*f.chance = chance
			}
		}
		if named && !slices.Contains(names, name) {
			return unknownName("fault", name, names)
		}
	}
	return nil
}

func setQuirks(c *Config, text string) error {
	switches := c.Quirks.named()
	maps.Copy(switches, c.Quirks.Defects.named())
	for item := range strings.SplitSeq(text, ",") {
		switch name, off := strings.CutPrefix(item, "-"); {
		case item == "all":
			for _, on := range c.Quirks.named() {
				*on = true
			}
		case switches[name] == nil:
			return unknownName("quirk", name, slices.Sorted(maps.Keys(switches)))
		default:
			*switches[name] = !off
		}
	}
	return nil
}

func setRefuse(c *Config, text string) error {
	column, needle, _ := strings.Cut(text, ":")
	if column == "" || needle == "" {
		return errors.New("want COLUMN:TEXT, such as lastname:Test")
	}
	c.Plugin = RefuseContaining(column, needle)
	return nil
}

func setReadDepth(c *Config, text string) error {
	if text != "organization" && text != "user" {
		return errors.New("it takes organization or user")
	}
	c.ReadsOwnRows = text == "user"
	return nil
}
