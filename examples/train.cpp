/* Trains a linear classifier from C++, with smart pointers for handles and exceptions for errors.
 *
 *     c++ -O2 train.cpp $(pkg-config --cflags --libs dlpk) -o train && ./train train.dlpk
 */
#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <dlpk.h>

namespace
{

struct Release {
    void operator()(dlpk_dataset *dataset) const
    {
        dlpk_close(dataset);
    }
    void operator()(dlpk_loader *loader) const
    {
        dlpk_loader_destroy(loader);
    }
    void operator()(dlpk_batch *batch) const
    {
        dlpk_batch_release(batch);
    }
};
template <class T> using Owned = std::unique_ptr<T, Release>;

/* Makes a call whose last two parameters are its result and the error. Null at an epoch's end. */
template <class T, class Call, class... Arguments> Owned<T> take(Call call, Arguments... arguments)
{
    T *result = nullptr;
    dlpk_error error;
    dlpk_status status = call(arguments..., &result, &error);
    if (status == DLPK_END_OF_EPOCH)
        return nullptr;
    if (status != DLPK_OK)
        throw std::runtime_error(error.message);
    return Owned<T>(result);
}

const dlpk_tensor &field(dlpk_batch *batch, const std::string &name)
{
    const dlpk_tensor *tensor = dlpk_batch_get(batch, name.c_str());
    if (!tensor)
        throw std::runtime_error("the dataset has no field '" + name + "'");
    return *tensor;
}

/* One step of gradient descent. `weights` has a row for each class. Returns the loss. */
float learn(std::vector<float> &weights, const float *pixels, size_t size, const float *target)
{
    std::vector<float> scores(weights.size() / size);
    for (size_t c = 0; c < scores.size(); c++)
        scores[c] = std::inner_product(pixels, pixels + size, &weights[c * size], 0.0f);
    float top = *std::max_element(scores.begin(), scores.end()), sum = 0, loss = 0;
    for (float score : scores)
        sum += std::exp(score - top);
    for (size_t c = 0; c < scores.size(); c++) {
        float log_chance = scores[c] - top - std::log(sum);
        float change = 0.1f / size * (target[c] - std::exp(log_chance));
        loss -= target[c] * log_chance;
        for (size_t i = 0; i < size; i++)
            weights[c * size + i] += change * pixels[i];
    }
    return loss;
}

void train(const char *path)
{
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.batch_size = 64;
    options.shuffle = DLPK_SHUFFLE_ON;
    options.pipeline = "random_resized_crop(16, scale=(0.8, 1)) | normalize | one_hot";
    auto dataset = take<dlpk_dataset>(dlpk_open, path);
    auto loader = take<dlpk_loader>(dlpk_loader_create, dataset.get(), &options);

    std::vector<float> weights;
    for (int epoch = 0; epoch < 10; epoch++) {
        double loss = 0;
        int64_t images = 0;
        while (auto batch = take<dlpk_batch>(dlpk_loader_next, loader.get())) {
            const dlpk_tensor &image = field(batch.get(), "image");
            const dlpk_tensor &label = field(batch.get(), "label");
            const float *pixels = static_cast<const float *>(image.data);
            const float *targets = static_cast<const float *>(label.data);
            int64_t size = image.strides[0], classes = label.strides[0];
            weights.resize(classes * size);
            for (int64_t row = 0; row < image.shape[0]; row++, images++)
                loss += learn(weights, pixels + row * size, size, targets + row * classes);
        }
        std::cout << "epoch " << epoch << ": " << images << " images, loss " << loss / images
                  << '\n';
    }
}

} // namespace

int main(int argc, char **argv)
{
    try {
        if (argc != 2)
            throw std::runtime_error("usage: train DATASET");
        train(argv[1]);
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
