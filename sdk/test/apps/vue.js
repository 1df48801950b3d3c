import { createApp } from "vue/dist/vue.esm-browser.prod.js";

createApp({
  data: () => ({ name: "", day: "", tags: [], plan: "", gift: false, note: "", size: "s" }),
  template: `
    <form>
      <input v-if="gift" name="recipient">
      <input name="name" v-model="name">
      <input name="day" type="date" v-model.lazy="day">
      <select name="tags" multiple v-model="tags"><option>a</option><option>b</option><option>c</option></select>
      <input v-for="value in ['free', 'pro']" name="plan" type="radio" :value="value" v-model="plan">
      <input name="gift" type="checkbox" v-model="gift">
      <textarea name="note" :key="gift" :disabled="!gift" v-model="note"></textarea>
      <select name="size" v-model="size"><option value="s">Small</option><option value="l">Large</option></select>
      <input name="fixed" value="fixed" @input="$event.target.value = 'fixed'">
      <output>{{ JSON.stringify({ name, day, tags, plan, gift, note, size }) }}</output>
    </form>`,
}).mount("#app");
