//nolint:unused // the fields of the heap types are accessed by reflection
package gc_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/offheap/offheap/gc"
)

func ExampleImport() {
	heap, _ := gc.NewHeap(gc.Options{})
	defer heap.Close()

	type User struct {
		Name    string
		Joined  time.Time
		Friends []*User
	}
	type user struct {
		name, joined gc.String
		friends      gc.Slice[gc.Ref[user]]
	}

	original := &User{Name: "first", Joined: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)}
	original.Friends = []*User{original}

	var result User
	err := heap.Write(func(s *gc.Scope) error {
		r, err := gc.Import[gc.Ref[user]](s, original)
		if err != nil {
			return err
		}
		return gc.Export(s, r, &result)
	})
	fmt.Println(result.Joined.Year(), result.Friends[0] == &result, err) // 2020 true <nil>
	// Output: 2020 true <nil>
}

func ExampleParseJSON() {
	heap, _ := gc.NewHeap(gc.Options{Limit: 1 << 20}) // the budget for one document
	defer heap.Close()

	err := heap.Write(func(s *gc.Scope) error {
		v, err := gc.ParseJSON(s, []byte(`{"id": 9007199254740993, "tags": []}`))
		if err != nil {
			return err
		}
		if o, ok := v.AsObject(); ok {
			o.Set(s, "seen", gc.BoolValue(true))
		}
		text, err := v.AppendJSON(s, nil)
		fmt.Printf("%s\n", text) // {"id":9007199254740993,"tags":[],"seen":true}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"id":9007199254740993,"tags":[],"seen":true}
}

func ExampleCopy() {
	templates, _ := gc.NewHeap(gc.Options{})
	defer templates.Close()
	tenant, _ := gc.NewHeap(gc.Options{Limit: 1 << 20})
	defer tenant.Close()
	template, settings := gc.NewRoot[gc.String](templates), gc.NewRoot[gc.String](tenant)
	_ = templates.Write(func(s *gc.Scope) error {
		template.Store(s, gc.NewString(s, "defaults"))
		return nil
	})

	err := templates.Read(func(src *gc.Scope) error {
		return tenant.Write(func(dst *gc.Scope) error {
			settings.Store(dst, gc.Copy(dst, src, template.Load(src)))
			return nil
		})
	})

	_ = tenant.Read(func(s *gc.Scope) error {
		fmt.Println(settings.Load(s).Load(s), err)
		return nil
	})
	// Output: defaults <nil>
}

func ExampleSave() {
	heap, _ := gc.NewHeap(gc.Options{})
	defer heap.Close()
	var file bytes.Buffer

	type oldAccount struct{ balance int64 }
	type account struct {
		owner gc.String // added since the file was saved
		cents int64     `gc:"balance"`
	}
	err := heap.Write(func(s *gc.Scope) error {
		if err := gc.Save(s, &file, gc.New(s, oldAccount{250})); err != nil {
			return err
		}
		r, err := gc.Load[gc.Ref[account]](s, &file)
		if err == nil {
			fmt.Println(r.Load(s).cents, r.Load(s).owner.Len(s)) // 250 0
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 250 0
}
