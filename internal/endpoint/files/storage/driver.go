package storage

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
)

// A Driver is one kind of file store. Its locations start with its scheme and "://".
type Driver struct {
	Scheme string
	// Open signs in, with credentials from the location's settings or from the
	// environment. It returns the store, and the location's path within it.
	Open func(location string) (store Store, path string, err error)
	// Session takes the place of Open for a store that keeps a session, which a [Group] opens once for all the locations
	// that give the same name. settings are those of the job's connection, or nil.
	Session func(location string, settings any) (name, path string, open func() Store, err error)
}

var (
	drivers []Driver
	// local takes every location that no other driver does.
	local = Driver{Open: func(location string) (Store, string, error) { return Disk, filepath.ToSlash(location), nil }}
)

// Register adds a driver. It is for use while the program starts.
func Register(d Driver) { drivers = append(drivers, d) }

func driverOf(location string) Driver {
	scheme, _, found := strings.Cut(location, "://")
	for _, d := range drivers {
		if found && strings.EqualFold(scheme, d.Scheme) {
			return d
		}
	}
	return local
}

// IsLocal reports whether a location is on the machine's own file system.
func IsLocal(location string) bool { return driverOf(location).Scheme == "" }

// CutSettings splits a location from the settings that may follow its path, unless it is local.
// A question mark with no equals sign after it is a wildcard.
func CutSettings(location string) (path, settings string) {
	i := strings.LastIndexByte(location, '?')
	if i < 0 || IsLocal(location) || !strings.Contains(location[i:], "=") {
		return location, ""
	}
	return location[:i], location[i+1:]
}

// For opens the store of a location, and returns the location's path within it.
func For(location string) (Store, string, error) { return (*Group)(nil).For(location) }

// A Group closes together the stores that were opened through it. It is safe for concurrent use.
type Group struct {
	// Settings, unless it is nil, returns those of the connection that a location lies within.
	Settings func(location string) any

	mu       sync.Mutex
	stores   []Store
	sessions map[string]Store
}

// For is [For]. A nil Group leaves the store open until the process ends.
func (g *Group) For(location string) (Store, string, error) {
	if g == nil {
		g = new(Group)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	d := driverOf(location)
	if d.Session != nil {
		return g.session(d, location)
	}
	store, path, err := d.Open(location)
	if err == nil && store != Disk {
		g.stores = append(g.stores, store)
	}
	return store, path, err
}

func (g *Group) session(d Driver, location string) (Store, string, error) {
	var settings any
	if g.Settings != nil {
		settings = g.Settings(location)
	}
	name, path, open, err := d.Session(location, settings)
	if err != nil {
		return nil, "", err
	}
	if g.sessions == nil {
		g.sessions = map[string]Store{}
	}
	if g.sessions[name] == nil {
		g.sessions[name] = open()
		g.stores = append(g.stores, g.sessions[name])
	}
	return g.sessions[name], path, nil
}

// Close closes the stores.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var problems []error
	for _, store := range g.stores {
		problems = append(problems, store.Close())
	}
	g.stores, g.sessions = nil, nil
	return errors.Join(problems...)
}
