package history

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestPositionsSurviveAFile(t *testing.T) {
	for want, event := range map[string]Event{
		`{"at":0,"reads":{"records":";1,7,5,-1,2;1,20,1;0,21,993"}}`: {Reads: &Reads{Records: Records{
			{Position{1, 7}, 5}, {Position{1, 8}, 4}, {Position{1, 9}, 6}, {Position{1, 20}, 7}, {Position{0, 21}, 1000},
		}}},
		`{"at":0,"writes":{"attempts":"a0,0,0@2,9u1,0,0a1,0,0@0,-9"}}`: {Writes: &Writes{Attempts: Attempts{
			{Outcome: Acked, Placed: true, Position: Position{2, 9}}, {Number: 1, Outcome: Unknown}, {Number: 2, Outcome: Acked, Placed: true},
		}}},
	} {
		data, err := json.Marshal(event)
		if err != nil || string(data) != want {
			t.Errorf("got %s, %v; want %s", data, err, want)
		}
		if read, err := decode(data, &Run{}); err != nil || !reflect.DeepEqual(read, event) {
			t.Errorf("%s came back as %+v, %v", data, read, err)
		}
	}
}

func TestDamagedPositionsAreRefused(t *testing.T) {
	for _, line := range []string{
		`{"reads":{"records":",1"}}`, `{"reads":{"records":";1,2"}}`, `{"reads":{"records":";1"}}`, `{"reads":{"records":[]}}`,
		`{"reads":{"records":";-1,0,0"}}`, `{"reads":{"records":";0,-1,0"}}`, `{"reads":{"records":";0,0,-1"}}`,
		`{"writes":{"attempts":"a0,0,0@"}}`, `{"writes":{"attempts":"f0,0,0@0,0"}}`, `{"writes":{"attempts":"a0,0,0@99999,0"}}`,
		`{"cluster":{"partitions":-1}}`, `{"readBack":{"unissued":[[5,4]]}}`,
	} {
		if _, err := decode([]byte(line), &Run{}); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}
