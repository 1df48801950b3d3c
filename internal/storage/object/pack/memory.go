package pack

import (
	"sync"

	"github.com/berth/berth/internal/storage/db"
)

const (
	maxPlaces     = 1 << 18 // about 40 MB
	maxFrameBytes = 16 << 20
)

// A memory caches the most recently read tables and decompressed frames.
type memory struct {
	mu     sync.Mutex
	places recent[db.Hash, *place]
	frames recent[*frame, []byte]
}

func (m *memory) place(hash db.Hash) (place, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p, ok := m.places.get(hash); ok {
		return *p, true
	}
	return place{}, false
}

func (m *memory) addTable(places []place) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.places.makeRoom(len(places), maxPlaces)
	for i := range places {
		m.places.young[places[i].hash] = &places[i]
	}
}

func (m *memory) frame(f *frame) ([]byte, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.frames.get(f)
}

func (m *memory) addFrame(f *frame, plain []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.frames.makeRoom(cap(plain)+100, maxFrameBytes)
	m.frames.young[f] = plain
}

// recent is a map that forgets its older half when it is full.
type recent[K comparable, V any] struct {
	young, old map[K]V
	weight     int // of young
}

func (r *recent[K, V]) get(key K) (V, bool) {
	v, ok := r.young[key]
	if !ok {
		v, ok = r.old[key]
	}
	return v, ok
}

// makeRoom must come before each addition to young.
func (r *recent[K, V]) makeRoom(weight, limit int) {
	if r.weight += weight; r.young == nil || r.weight > limit/2 {
		r.young, r.old, r.weight = make(map[K]V), r.young, weight
	}
}
